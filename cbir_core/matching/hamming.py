"""The population count that the keypoint kernels share."""

import numpy as np


def count_bits(bits: np.uint64) -> np.uint64:
    """Count the set bits. LLVM compiles this idiom to the processor's instruction, and vectorizes it."""
    bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
    bits = bits + (bits >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return bits * np.uint64(0x0101010101010101) >> np.uint64(56)
