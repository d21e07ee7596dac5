"""A backend and options as the TFLiteSettings flatbuffer that Arm NN's opaque delegate reads."""

from collections.abc import Sequence

import flatbuffers

# The places of fields in TFLite's acceleration/configuration/configuration.proto.
_ARMNN_SETTINGS = 15
_BACKENDS, _FASTMATH, _ADDITIONAL_PARAMETERS = range(3)


def encode_settings(options: Sequence[tuple[str, str]]) -> bytes:
    """`options` are as the classic delegate takes them, `backends` among them."""
    rest = dict(options)
    builder = flatbuffers.Builder()
    backends = builder.CreateString(rest.pop("backends", ""))
    fastmath = False
    # Any other spelling stays among the rest, for Arm NN to read or refuse.
    if rest.get("enable-fast-math") in ("0", "1"):
        fastmath = rest.pop("enable-fast-math") == "1"
    parameters = builder.CreateString(",".join(f"{key}={value}" for key, value in rest.items()))

    builder.StartObject(_ADDITIONAL_PARAMETERS + 1)
    builder.PrependUOffsetTRelativeSlot(_BACKENDS, backends, 0)
    builder.PrependBoolSlot(_FASTMATH, fastmath, False)
    builder.PrependUOffsetTRelativeSlot(_ADDITIONAL_PARAMETERS, parameters, 0)
    armnn = builder.EndObject()

    builder.StartObject(_ARMNN_SETTINGS + 1)
    builder.PrependUOffsetTRelativeSlot(_ARMNN_SETTINGS, armnn, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())
