"""Access control: decides what a person may see, and removes the rest from what they are shown.

`rights.py` applies the policies. To screen a record is to return it without what the person may not see.
"""
