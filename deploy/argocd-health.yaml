# Health checks for Argo CD: kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.ray.io_RayCluster: &by-conditions |
    local waiting = {
      PodsStarting = true, Queued = true, Recreating = true, HeadStopping = true, Suspending = true,
      Initializing = true, Upgrading = true, Deploying = true, Routing = true, NoEndpoints = true,
      RollingBack = true, Progressing = true, Creating = true, Unreported = true, Updating = true,
      Assessing = true, Analysing = true, Promoting = true, Draining = true, Resuming = true, Pausing = true,
      Pending = true, WaitingForISBService = true,
    }
    local resting = {Suspended = true, Paused = true}
    local status = obj.status or {}
    local found = {}
    for _, condition in ipairs(status.conditions or {}) do
      found[condition.type] = condition
    end
    if found.Ready == nil or found.Ready.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen the latest spec."}
    end
    local verdict = {status = "Healthy", message = found.Ready.message}
    for _, condition in ipairs({found.Ready, found.UpToDate}) do
      if condition.status == "False" then
        if resting[condition.reason] then
          return {status = "Suspended", message = condition.message}
        elseif not waiting[condition.reason] then
          return {status = "Degraded", message = condition.message}
        end
        verdict = {status = "Progressing", message = condition.message}
      end
    end
    return verdict
  resource.customizations.health.ray.io_RayService: *by-conditions
  resource.customizations.health.ray.io_RayCronJob: *by-conditions
  resource.customizations.health.numaplane.numaproj.io_MonoVertexRollout: *by-conditions
  resource.customizations.health.numaplane.numaproj.io_PipelineRollout: *by-conditions
  resource.customizations.health.numaplane.numaproj.io_ISBServiceRollout: *by-conditions
  resource.customizations.health.numaplane.numaproj.io_NumaflowControllerRollout: *by-conditions
  resource.customizations.health.numaplane.numaproj.io_NumaflowController: *by-conditions
  resource.customizations.health.ray.io_RayJob: |
    local ends = {Complete = "Healthy", Failed = "Degraded", ValidationFailed = "Degraded", Suspended = "Suspended"}
    local status = obj.status or {}
    return {status = ends[status.jobDeploymentStatus or ""] or "Progressing", message = status.message or ""}
