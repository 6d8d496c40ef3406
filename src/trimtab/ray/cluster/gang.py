from trimtab.ray.cluster.feature import Feature

FEATURE = Feature()
