""" "Learn from Your Neighbor" (Kalyan et al. 2018). With the paper open, read in this order:

    projection          r(·), the learned space in which images are neighbors
    index               each image's N nearest others in it, exactly or by ScaNN
    groups              batches that put the neighbors' labels beside an image's own
    objective           equations 1 to 5: the own loss, the borrowed loss and the penalties
    neighbor_transfer   the `train_step`, which trains any model of labels together with r(·)
    refresh             the callback that finds the neighbors anew as r(·) learns
    loop                epochs, validation and resuming, with `learner` and `optimizers`

The paper's decoder, whose attention gives α, is `lyn_tf.captions.adaptive`.
"""
