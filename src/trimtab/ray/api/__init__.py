"""The types of the `ray.io/v1` API. The CRDs are generated from them."""
