"""What head and worker pods share.

`build` makes their manifests, with `command`, `probes` and `stamps`. `inventory` finds those that exist, with
`liveness` for those on silent nodes. `diagnosis` says why they are not ready. `dead_pods` removes the dead.
"""
