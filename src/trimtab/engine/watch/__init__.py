"""The caches that watches fill, and the indexes that find an object's related objects in them."""
