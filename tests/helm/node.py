"""What a node would do, with a process for each pod: start, probe, route to and stop it."""

import asyncio
import base64
import os
import random
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.support.server import free_port

NAMESPACE = "/api/v1/namespaces/shop"


@dataclass
class Pod:
    spec: dict
    process: asyncio.subprocess.Process
    # Of a pod that listens. It stands for the container's port.
    port: int | None
    is_ready: bool = False
    stopping: asyncio.Task | None = None

    @property
    def container(self):
        return self.spec["containers"][0]


class Node:
    """`images` has a folder for each image's name. A process starts in it, and imports from it."""

    def __init__(self, api, images):
        self.api = api
        self.images = images
        self.pods = {}

    @asynccontextmanager
    async def running(self):
        service = await asyncio.start_server(self._route, "127.0.0.1", 0)
        self.service_url = f"http://127.0.0.1:{service.sockets[0].getsockname()[1]}"
        try:
            async with asyncio.TaskGroup() as tasks, httpx2.AsyncClient() as self.http:
                watching = tasks.create_task(self._watch())
                yield self
                watching.cancel()
        finally:
            service.close()
            for pod in self.pods.values():
                if pod.process.returncode is None:
                    pod.process.kill()
                await pod.process.wait()

    def alive(self):
        running = [pod for pod in self.pods.values() if pod.process.returncode is None]
        return sorted(pod.container["image"] for pod in running)

    async def _watch(self):
        while True:
            listed = self.api.get(f"{NAMESPACE}/pods").json()["items"]
            wanted = {each["metadata"]["name"]: each["spec"] for each in listed}
            for name in wanted.keys() - self.pods.keys():
                self.pods[name] = await self._start(wanted[name])
            for name, pod in self.pods.items():
                if name in wanted:
                    await self._probe(name, pod)
                elif not pod.stopping:
                    pod.is_ready = False
                    pod.stopping = asyncio.create_task(self._stop(pod))
            await asyncio.sleep(0.3)

    def _environment(self, container):
        variables = {}
        for source in container.get("envFrom", []):
            secret = self.api.get(f"{NAMESPACE}/secrets/{source['secretRef']['name']}").json()
            variables |= {
                key: base64.b64decode(each).decode() for key, each in secret["data"].items()
            }
        for each in container.get("env", []):
            variables[each["name"]] = each["value"].replace("http://sayso:8000", self.service_url)
        return variables

    async def _start(self, spec):
        (container,) = spec["containers"]
        image = self.images[container["image"]]
        port = free_port() if container.get("ports") else None
        process = await asyncio.create_subprocess_exec(
            *container["command"],
            *(each.replace("0.0.0.0", "127.0.0.1") for each in container["args"]),
            *([f"--port={port}"] if port else []),
            cwd=image,
            env={
                "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
                "PYTHONPATH": str(image),
                **self._environment(container),
            },
        )
        return Pod(spec=spec, process=process, port=port)

    async def _probe(self, name, pod):
        assert pod.process.returncode is None, f"{name} has exited"
        is_ready = True
        if probe := pod.container.get("readinessProbe"):
            is_ready = False
            with suppress(httpx2.TransportError):
                url = f"http://127.0.0.1:{pod.port}{probe['httpGet']['path']}"
                is_ready = (await self.http.get(url)).is_success
        if is_ready == pod.is_ready:
            return
        pod.is_ready = is_ready
        ready = {"type": "Ready", "status": str(is_ready)}
        self.api.patch(
            f"{NAMESPACE}/pods/{name}/status",
            json={"status": {"phase": "Running", "conditions": [ready]}},
            headers={"content-type": "application/merge-patch+json"},
        )

    async def _stop(self, pod):
        try:
            async with asyncio.timeout(pod.spec["terminationGracePeriodSeconds"]):
                if hook := pod.container.get("lifecycle", {}).get("preStop"):
                    await (await asyncio.create_subprocess_exec(*hook["exec"]["command"])).wait()
                pod.process.terminate()
                await pod.process.wait()
        except TimeoutError:
            pod.process.kill()

    async def _route(self, reader, writer):
        """As a Service does: a connection goes to a ready pod, and stays with it."""

        async def copy(source, target):
            with suppress(OSError):
                while data := await source.read(65536):
                    target.write(data)
            target.close()

        if ports := [pod.port for pod in self.pods.values() if pod.port and pod.is_ready]:
            pod_reader, pod_writer = await asyncio.open_connection(
                "127.0.0.1", random.choice(ports)
            )
            await asyncio.gather(copy(reader, pod_writer), copy(pod_reader, writer))
        writer.close()
