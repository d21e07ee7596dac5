# Failures that are understood, and do not fail a run. `farm expect` drafts entries like this one.
# `outcome` and `cause` keep an entry from hiding a new kind of failure in the same case.

- when: {tflite: [2.7, 2.9], suite: "Prod_*"}
  outcome: failed
  cause: tflite-kernel-failed
  reason: From 2.7, TFLite's own REDUCE_PROD refuses tensors that carry a scale.
