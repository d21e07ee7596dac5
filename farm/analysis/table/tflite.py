"""What TFLite, LiteRT and their tools say."""

from farm.core.criteria import Cause
from farm.core.results import Blame

NO_XNNPACK = (
    "Build TFLite with -DTFLITE_ENABLE_XNNPACK=OFF (in Bazel, --define tflite_with_xnnpack=false), "
    "then build the tests against it."
)
_STATIC_ONLY = "Attempting to use a delegate that only supports static-sized"

BEFORE_THE_DELEGATE = (
    Cause(
        "xnnpack-first",
        Blame.BUNDLE,
        "This TFLite applies XNNPACK by default, and then accepts no other delegate.",
        NO_XNNPACK,
        (r"ModifyGraphWithDelegate is disallowed when graph is immutable",),
    ),
    Cause(
        "model-rejected",
        Blame.TEST,
        "TFLite rejects the model that the test built, so the delegate never saw it. A crash after "
        "that is the test going on without an interpreter.",
        "Build against the TFLite version that this release of the delegate names, or mend the "
        "test's model: a tensor that is not constant must have an empty buffer.",
        (r"required_bytes != bytes", r"Tensor \d+ is invalidly specified in schema"),
    ),
    Cause(
        "model-unreadable",
        Blame.TEST,
        "The model's file is missing, damaged, or no TFLite model.",
        "Check its path, and fetch it again. A file of about 130 bytes is a Git LFS pointer.",
        (
            r"Model provided has model identifier",
            r"The model is not a valid Flatbuffer",
            r"Could not open '[^'\n]{1,300}\.tflite'",
        ),
    ),
    Cause(
        "tflite-too-old",
        Blame.TFLITE,
        "This TFLite does not have an operator that the model uses.",
        "Use a later TFLite, or list the case in known.yaml for this version.",
        (r"Op builtin_code out of range", r"Didn't find op for builtin opcode"),
    ),
    Cause(
        "select-tf-operator",
        Blame.TEST,
        "The model has a Select TF operator, which only TensorFlow's Flex delegate can run.",
        "Convert the model without SELECT_TF_OPS, after replacing the operators that need it. "
        "No version of plain TFLite has them: only a runtime with Flex, such as `tensorflow`.",
        (
            r"Select TensorFlow op\(s\), included in the given model",
            r"Regular TensorFlow ops are not supported by this interpreter",
            r"Encountered unresolved custom op: Flex[A-Z]",
        ),
    ),
    Cause(
        "custom-operator",
        Blame.TEST,
        "The model has a custom operator, so TFLite cannot run it with or without the delegate.",
        "Convert the model with built-in operators only, or use a TFLite that has the operator "
        "registered. Another version of plain TFLite will not have it.",
        (r"Encountered (?:an )?unresolved custom op", r"Didn't find custom op for name"),
    ),
    Cause(
        "operator-without-options",
        Blame.TEST,
        "The test gave an operator no options, and this TFLite's kernel requires them.",
        "Build against the TFLite version that this release of the delegate names, or give the "
        "operator its options in the test.",
        (r"\.cc:\d+ params(?: != nullptr)? was not true",),
    ),
    Cause(
        "tflite-kernel-failed",
        Blame.TFLITE,
        "TFLite's own kernel refuses to run the model, so there is nothing to compare with.",
        "Use a TFLite whose kernel takes these tensors, or list the case in known.yaml for this "
        "version.",
        (
            r"Unsupported quantized data type",
            r"Node number \d+ \((?!DELEGATE\))[A-Z][A-Z0-9_]*\) failed to (?:invoke|prepare)",
        ),
    ),
    Cause(
        "dynamic-shape",
        Blame.TEST,
        "A tensor's shape is known only as the model runs, and the delegate needs static shapes.",
        "Convert the model with static shapes: fix every input dimension, the batch size too, and "
        "give operators such as RESHAPE and RESIZE constant sizes.",
        (
            r"the delegate only supports static-sized tensors",
            # Good runs print this too, where only the default XNNPACK stood aside.
            rf"(?:Error|delegate|graph): {_STATIC_ONLY}",
            rf"{_STATIC_ONLY}(?=(?:.*\n){{1,2}}.*Failed to apply (?!the default))",
        ),
    ),
)

NOT_CREATED = Cause(
    "delegate-not-created",
    None,
    "The delegate could not be created. It had seen no model yet.",
    "Check `delegate_options` and `backends` against what this release of the delegate takes, and "
    "that the device has its accelerator and driver.",
    (
        r"Failed to load delegate from",
        r"Unknown option for the ArmNN Delegate given",
    ),
)

NOT_APPLIED = Cause(
    "delegate-not-applied",
    Blame.DELEGATE,
    "The delegate was created, and then could not prepare the graph.",
    "The lines before this one may name an operator. Change it in the model, or try another "
    "backend or a later delegate.",
    (
        r"TfLiteGpuDelegate Init: ",
        r"Failed to apply (?:\w+ )?delegate",
        r"Restored original execution plan after delegate application failure",
    ),
)
