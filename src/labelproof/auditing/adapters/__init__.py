"""Run any PyTorch module, checkpoint or transformers classifier to get its outputs."""
