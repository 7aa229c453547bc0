"""The worst inputs and the largest honest work, and a small client that feels them."""
