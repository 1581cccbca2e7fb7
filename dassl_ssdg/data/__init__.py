"""From files to batches: records, splits, the image store and the sampler."""
