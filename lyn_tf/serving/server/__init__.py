"""`lyn serve`: a server in this process that speaks TF Serving's protocol.

`rest` and `rpc` only translate. Both call `service`, which finds a `version` among the `models`
and has `batching` run it. Where TF Serving has words for an error, they are used here too.
"""
