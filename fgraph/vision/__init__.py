"""Ready-made image jobs: denoising, segmentation, stereo and saliency."""
