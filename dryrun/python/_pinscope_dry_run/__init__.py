"""What a dry run changes in torch.distributed, whose ranks cannot talk through the stand-in."""
