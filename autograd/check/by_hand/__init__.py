"""The adapters for gradients that were derived by hand: `expected=` and `backward=`."""
