"""The way from an op to `.grad`. Read op, node, backward, value and tensor, in that order."""
