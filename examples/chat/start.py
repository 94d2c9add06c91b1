"""Starts Sayso on a throwaway database, a worker and the web tier. Ctrl-C stops them."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

HERE = Path(__file__).parent


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for(port: int, process: "subprocess.Popen[bytes]") -> None:
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    sys.exit(f"{process.args!r} did not start.")


def main(stack: ExitStack) -> None:
    sayso_port = free_port()
    web_port = free_port()
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-chat-"))
    env = {
        **os.environ,
        "SAYSO_HOME": home,
        "SAYSO_URL": f"http://127.0.0.1:{sayso_port}",
        "SAYSO_DATABASE_URL": "",
    }

    log = stack.enter_context(Path(home, "processes.log").open("a"))  # noqa: SIM115

    def start(command: str, key: str = "") -> "subprocess.Popen[bytes]":
        arguments = [sys.executable, "-m", *command.split()]
        process = subprocess.Popen(
            arguments,
            cwd=HERE,
            env={**env, "SAYSO_KEY": key},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.callback(process.wait)
        stack.callback(process.terminate)
        return process

    def sayso(command: str, key: str = "") -> str:
        arguments = [sys.executable, "-m", "sayso", *command.split()]
        return subprocess.check_output(
            arguments, cwd=HERE, env={**env, "SAYSO_KEY": key}, text=True
        ).strip()

    wait_for(sayso_port, start(f"sayso serve --port {sayso_port}"))
    start("sayso worker agent:sayso --grace 1", sayso("keys create worker --role worker"))
    app_key = sayso("keys create web --role app --agent support")
    web = start(f"uvicorn web:app --port {web_port} --timeout-graceful-shutdown 1", app_key)
    staff_key = sayso("keys create staff --role admin")
    sayso("policy apply policy.yaml", staff_key)
    wait_for(web_port, web)

    print(
        "The model is "
        + (
            "OpenAI's."
            if env.get("OPENAI_API_KEY")
            else "scripted. Set OPENAI_API_KEY for a real one."
        )
    )
    print(f"Logs:      {home}/processes.log")
    print(f"Staff:     {env['SAYSO_URL']} with the key {staff_key}")
    print(f"Customers: http://127.0.0.1:{web_port}", flush=True)
    web.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        main(stack)
