"""umguard finds and cures missing syncs in CUDA programs. This package only provides `python -m umguard`."""
