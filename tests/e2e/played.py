"""A node that the test plays, message by message."""
import base64
import hashlib
import os

import zmq
import zmq.utils.z85

from tests.e2e.harness import until


class PlayedNode:
    def __init__(self, context, coordinator, link, name):
        self.link, self.sequence = link, 0
        public, secret = zmq.curve_keypair()
        own_secret = os.urandom(32)
        self.token = f"refit_{base64.urlsafe_b64encode(own_secret).decode().rstrip('=')}.{coordinator.token.split('.')[1]}"
        token = coordinator.call("POST", "/v1/join-tokens", {})["token"]
        joined = coordinator.call("POST", "/v1/join", {
            "name": name, "link_key": base64.b64encode(zmq.utils.z85.decode(public)).decode(),
            "token_sha256": hashlib.sha256(own_secret).hexdigest()}, token=token)

        self.fleet, self.address = joined["fleet"], f"tcp://127.0.0.1:{joined['link_port']}"
        self.socket = context.socket(zmq.DEALER)
        self.socket.curve_serverkey = base64.b64decode(joined["link_key"])
        self.socket.curve_publickey, self.socket.curve_secretkey = public, secret
        self.socket.rcvtimeo = 60_000

    def connect(self):
        self.socket.connect(self.address)
        return self

    def send(self, **fields):
        self.sequence += 1
        message = self.link.ToCoordinator(**{"protocol": 1, "fleet": self.fleet, "instance": 1, "heartbeat": {},
                                             "sequence": self.sequence, **fields})
        self.socket.send(message.SerializeToString())

    def receive(self, wanted):
        def next_one():
            message = self.link.ToNode.FromString(self.socket.recv())
            return message if wanted(message) else None

        return until(next_one)

    def drain(self):
        while self.socket.poll(0):
            yield self.link.ToNode.FromString(self.socket.recv())


def come_online(node, coordinator, name):
    node.connect().send(report={"node": {"cpus": 8, "memory_mib": 4096, "accelerator": "KVM"}})
    until(lambda: coordinator.get(f"/v1/nodes/{name}")["state"] == "online")
