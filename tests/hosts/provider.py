"""A node provider for Ray's autoscaler. It runs on the head, and orders hosts from the test.

An instance is a file that holds its tags. The test starts a host for each file that appears.
"""

import itertools
import json
from pathlib import Path

from ray.autoscaler.node_provider import NodeProvider

INSTANCES = "instances"


class Provider(NodeProvider):
    _folder = Path("/tmp", INSTANCES)
    _numbers = itertools.count(1)

    def non_terminated_nodes(self, tag_filters):
        names = [file.name for file in self._folder.iterdir()]
        return [name for name in names if tag_filters.items() <= self.node_tags(name).items()]

    def node_tags(self, node_id):
        return json.loads((self._folder / node_id).read_text())

    def is_running(self, node_id):
        return (self._folder / node_id).exists()

    def create_node(self, node_config, tags, count):
        for _ in range(count):
            draft = Path("/tmp", f"worker{next(self._numbers)}")
            draft.write_text(json.dumps(tags))
            draft.rename(self._folder / draft.name)

    def terminate_node(self, node_id):
        (self._folder / node_id).unlink()
