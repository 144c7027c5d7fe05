"""How much the server takes on. The rows and batches are those of `tf_serving/batching.config`."""

MOST_ROWS = 64  # in one request, and waiting in the queue
BATCH_ROWS = 16
WORKERS = 2  # while one batch is in small ops, the other's products keep the cores busy

LARGEST_REQUEST = 64 * 2**20  # bytes
MOST_HELD = 4 * LARGEST_REQUEST  # bytes of all the requests that have not been answered

# More than the requests that can wait or run, so that one is free to turn the next away.
THREADS = MOST_ROWS + WORKERS * BATCH_ROWS + 32
