"""Running the user's build command for each platform and TFLite version."""

from farm.build.building import Built, build_all, recipe_of
from farm.build.jobs import BuildJob, plan_builds

__all__ = ["BuildJob", "Built", "build_all", "plan_builds", "recipe_of"]
