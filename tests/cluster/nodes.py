"""A Ray cluster on loopback: a head with no cores, and two nodes with two each.

Prints its address and its client server's, then kills a node for each line of input.
conftest.py sets the environment.
"""

import socket
import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# With the dashboard and usage statistics both off, Ray still starts this server, which then asks
# the clouds' metadata addresses where it is. Nothing here needs it.
assert callable(Node.start_api_server)
Node.start_api_server = lambda *args, **options: None

# With a count of its own for TPUs, Ray would ask Google's metadata server about them.
NODE = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_dashboard": False}
HEALTH = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}

with socket.create_server(("127.0.0.1", 0)) as probe:
    client_port = probe.getsockname()[1]

cluster = Cluster()
cluster.add_node(
    num_cpus=0, no_monitor=True, _system_config=HEALTH, ray_client_server_port=client_port, **NODE
)
nodes = [cluster.add_node(num_cpus=2, num_gpus=gpus, **NODE) for gpus in (1, 0)]
print(cluster.address, f"ray://127.0.0.1:{client_port}", flush=True)
for _ in sys.stdin:
    cluster.remove_node(nodes.pop(), allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
