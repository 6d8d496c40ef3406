"""The world with all that a RayService needs: both kinds in each operator, Serve, and the routing."""

from tests.simulation.manifests import CLUSTER, NAMESPACE, is_head
from tests.simulation.model.storage import labels_of
from tests.simulation.services.manifests import ACTIVE, SERVICE, holder_of, ray_service
from tests.simulation.services.referee import ServiceReferee
from tests.simulation.services.routing import EndpointSlices, GatewayController
from tests.simulation.services.serve import Serve, ServeNetwork
from tests.simulation.world import World, settings_for
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.service.planner import ray_service_kind


class ServiceWorld(World):
    def __init__(self, setup):
        kinds = [kind(settings_for(setup)) for kind in (ray_cluster_kind, ray_service_kind)]
        super().__init__(setup, kinds, ServiceReferee)
        self.serve = Serve(self.kubelets)
        self.serve.on_config.append(self.referee.config_arrives)
        self.dashboard.append(self.serve)
        self.gateway_controller = GatewayController(self.server)
        EndpointSlices(self.server)
        self.mishaps, self.calls = [], []
        self.role_in_focus = ACTIVE

    @property
    def service(self):
        return self.storage.get("rayservices", NAMESPACE, SERVICE)

    @property
    def cluster(self):
        """The one that the steps for a cluster's pods and nodes apply to."""
        return self.cluster_in(self.role_in_focus)

    def cluster_in(self, role):
        return self.service and self.storage.get("rayclusters", NAMESPACE, holder_of(self.service, role))

    def create_service(self):
        self.server.create("rayservices", ray_service(self.setup))

    def containers_of(self, cluster_name):
        """Of every pod that it has ever had."""
        everything = self.kubelets.containers.values()
        return [each for each in everything if labels_of(each.pod)[CLUSTER] == cluster_name]

    def serve_in(self, cluster_name):
        """The Instance that runs there now, or None."""
        heads = (each for each in self.containers_of(cluster_name) if is_head(each.pod))
        return next(filter(None, map(self.serve.around, heads)), None)

    def new_network(self):
        network = ServeNetwork(self.kubelets, self.dashboard, self.mishaps, self.serve)
        network.on_dial.append(lambda _, call: call.method == "GET" or self.calls.append(call))
        return network
