"""Dense and Gaussian random fields. The PyTorch layer is imported by name, from `crf_rnn`."""
