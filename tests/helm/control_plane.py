"""Kubernetes with no nodes: etcd, kube-apiserver and its controllers, on loopback."""

import json
import os
import secrets
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import trustme

from tests.support.server import free_port, program


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.token = secrets.token_hex()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        own = authority.issue_cert("127.0.0.1")
        own.private_key_pem.write_to_path(folder / "key.pem")
        own.cert_chain_pems[0].write_to_path(folder / "cert.pem")
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters")
        url = f"https://127.0.0.1:{self.port}"
        cluster = {"server": url, "certificate-authority": str(folder / "ca.pem")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "config").write_text(json.dumps(config))
        self.api = httpx2.Client(
            base_url=url,
            headers={"authorization": f"Bearer {self.token}"},
            verify=ssl.create_default_context(cafile=folder / "ca.pem"),
            trust_env=False,
        )

    @contextmanager
    def running(self):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        with ExitStack() as stack:

            def start(name, **flags):
                given = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
                log = stack.enter_context((self.folder / f"{name}.log").open("w"))
                process = subprocess.Popen([program(name), *given], cwd=self.folder, stderr=log)
                stack.enter_context(process)
                stack.callback(process.kill)

            start(
                "etcd", listen_client_urls=etcd, advertise_client_urls=etcd, listen_peer_urls=peer
            )
            start(
                "kube-apiserver",
                etcd_servers=etcd,
                bind_address="127.0.0.1",
                advertise_address="127.0.0.1",
                endpoint_reconciler_type="none",
                secure_port=self.port,
                tls_cert_file="cert.pem",
                tls_private_key_file="key.pem",
                token_auth_file="tokens.csv",
                authorization_mode="RBAC",
                service_account_issuer="https://sayso.invalid",
                service_account_key_file="key.pem",
                service_account_signing_key_file="key.pem",
                service_cluster_ip_range="10.0.0.0/24",
            )
            self._wait_until_ready()
            start(
                "kube-controller-manager",
                kubeconfig="config",
                secure_port=0,
                leader_elect="false",
                controllers="deployment,replicaset,serviceaccount,disruption",
            )
            stack.callback(self.api.close)
            yield self

    def _wait_until_ready(self):
        deadline = time.monotonic() + 60
        while True:
            with suppress(httpx2.TransportError):
                if self.api.get("/readyz").is_success:
                    return
            assert time.monotonic() < deadline, (self.folder / "kube-apiserver.log").read_text()
            time.sleep(0.2)

    def helm(self, *arguments, values):
        env = {**os.environ, "KUBECONFIG": str(self.folder / "config")}
        return helm(*arguments, "--namespace=shop", values=values, env=env)


def helm(*arguments, values, env=None):
    return subprocess.run(
        [program("helm"), *map(str, arguments), "--values=-"],
        input=json.dumps(values),
        capture_output=True,
        text=True,
        env=env,
    )
