"""The large packages that a plain install leaves out, and that farm fetches at their first use."""

from farm.fetching.packages import provide_model_libraries, provide_rattler, provide_uv

__all__ = ["provide_model_libraries", "provide_rattler", "provide_uv"]
