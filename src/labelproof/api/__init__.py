"""The public functions: read the input, do the work, write the files.

The command line makes its flags from their signatures. So the modules that define them import
NumPy, pandas and PyTorch only inside the function, and `--help` stays quick.
"""
