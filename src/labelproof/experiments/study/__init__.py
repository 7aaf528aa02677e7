"""The labelling study: does choosing rows beat random picking when labels are noisy?"""
