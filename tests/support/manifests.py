"""Manifests for tests."""

from trimtab.sandbox.options import DEFAULT_RAY


def template(ray=DEFAULT_RAY, container=None, metadata=None, **spec):
    resources = {"requests": {"cpu": "500m"}, "limits": {"memory": "2Gi"}}
    main = {"name": "ray", "image": f"rayproject/ray:{ray}", "resources": resources} | (container or {})
    return {"metadata": metadata or {}, "spec": {"containers": [main], **spec}}


def placed(node):
    """Prefers a node, and can go elsewhere."""
    there = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": there}]}
    return template(affinity={"nodeAffinity": preference})


def group(name="small", replicas=2, ray=DEFAULT_RAY, **fields):
    return {"groupName": name, "replicas": replicas, "template": template(ray), **fields}


def ray_cluster(name="demo", groups=None, ray=DEFAULT_RAY, head=None, annotations=None, **spec):
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {
            "rayVersion": ray,
            "headGroupSpec": {"template": template(ray), **(head or {})},
            "workerGroupSpecs": [group(ray=ray)] if groups is None else groups,
            **spec,
        },
    }


def ray_job(name="job", entrypoint="true", cluster=None, on=None, annotations=None, **spec):
    """On a head-only cluster of its own, unless `cluster` is a manifest for another, or `on` names one."""
    own = {"rayClusterSpec": (cluster or ray_cluster(groups=[]))["spec"]}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {
            "entrypoint": entrypoint,
            **({"clusterSelector": {"ray.io/cluster": on}} if on else own),
            **spec,
        },
    }


def ray_cron_job(name="cron", schedule="* * * * *", job=None, annotations=None, **spec):
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCronJob",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {"schedule": schedule, "jobTemplate": (job or ray_job())["spec"], **spec},
    }
