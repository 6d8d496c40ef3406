"""The types of our five kinds, and our views of the kinds that they manage."""
