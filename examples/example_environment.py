"""Starts the servers of an example, runs the docflume command, and checks the example's result."""

import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewTopic

SCRIPTS_DIRECTORY = Path(__file__).resolve().parent.parent / "scripts"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A shell reports termination by a signal as this status plus the signal's number.
SIGNAL_EXIT_STATUS_BASE = 128
PORT_RANGE = range(20000, 22000)
# scripts/kafka also listens on the broker's port plus this offset.
CONTROLLER_PORT_OFFSET = 10000
# A server's first start includes its installation.
STARTUP_TIMEOUT_SECONDS = 600
RESULT_TIMEOUT_SECONDS = 90
POLL_INTERVAL_SECONDS = 0.2
LOG_EXCERPT_LENGTH = 3000


class ExampleError(Exception):
    """A step of an example failed, or its result differs from the expected value."""


class ExampleEnvironment:
    """Runs servers on free ports, with their data in a temporary directory. Closing `cleanup` stops them."""

    def __init__(self, example_directory: Path, cleanup: ExitStack) -> None:
        self.example_directory = example_directory
        self.cleanup = cleanup
        temporary_path = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="docflume-example-"))
        self.temporary_directory = Path(temporary_path).resolve()
        self.file_root = self.temporary_directory / "files"
        self.file_root.mkdir()
        self.candidate_ports = iter(random.sample(PORT_RANGE, len(PORT_RANGE)))
        self.ports: dict[str, int] = {}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def print_step(self, text: str) -> None:
        # A single write keeps the line intact when several examples share standard output.
        sys.stdout.write(f"{self.example_directory.name}: {text}\n")

    def get_address(self, server: str) -> str:
        return f"127.0.0.1:{self.ports[server]}"

    def start_servers(self, *services: str) -> None:
        """Starts Kafka, docflume with one database, and `services`, which are subcommands of scripts/servers."""
        for server in ("kafka", "docflume", *services):
            self.ports[server] = self._find_free_port()
        self.print_step("Starting " + ", ".join(f"{server} on port {port}" for server, port in self.ports.items()))

        self._spawn_kafka()
        for service in services:
            self._spawn_service(service)
        self._spawn_docflume()

        for server in ("docflume", *services):
            self._wait_until_listening(server)
        if self.processes["kafka"].wait(STARTUP_TIMEOUT_SECONDS) != 0:
            raise self._build_startup_error("kafka")
        if "s3" in services:
            subprocess.run([SCRIPTS_DIRECTORY / "servers", "bucket", "s3", str(self.ports["s3"])], check=True)
        self.run_docflume("db", "create", "Example")

    def create_topics(self, partition_counts: dict[str, int]) -> None:
        admin_client = AdminClient({"bootstrap.servers": self.get_address("kafka")})
        topics = [NewTopic(topic, partition_count) for topic, partition_count in partition_counts.items()]
        for future in admin_client.create_topics(topics).values():
            future.result()

    def run_docflume(self, *arguments: str, stdin: str = "") -> str:
        """Runs a command against the example's server, and returns its standard output."""
        command = [os.environ["DOCFLUME_BINARY"], "--url", f"http://{self.get_address('docflume')}", *arguments]
        result = subprocess.run(command, env=build_child_environment(), input=stdin, capture_output=True, text=True)
        if result.returncode != 0:
            raise ExampleError(f"docflume {' '.join(arguments)}: {result.stderr}")
        return result.stdout

    def apply_definitions(self, command: str, *file_names: str) -> None:
        """Runs `docflume COMMAND apply` on each file, after substituting ${FILES} and addresses such as ${KAFKA}."""
        variables = {server.upper(): self.get_address(server) for server in self.ports}
        variables["FILES"] = str(self.file_root)
        for file_name in file_names:
            self.print_step(f"docflume {command} apply {file_name}")
            template = (self.example_directory / file_name).read_text()
            definition = re.sub(r"\$\{([A-Z0-9]+)\}", lambda match: variables[match[1]], template)
            self.run_docflume(command, "apply", "-", stdin=definition)

    def wait_for_result[T](self, expected: T, read_result: Callable[[], T]) -> None:
        """Waits until `read_result` returns `expected`, both before and after all tasks are found to be idle."""
        deadline = time.monotonic() + RESULT_TIMEOUT_SECONDS
        while not (read_result() == expected and self._is_idle() and read_result() == expected):
            if time.monotonic() > deadline:
                actual = read_result()
                raise ExampleError(f"Expected {expected}\nbut found {actual}\n{self.run_docflume('task', 'status')}")
            time.sleep(POLL_INTERVAL_SECONDS)

    def _is_idle(self) -> bool:
        tasks = json.loads(self.run_docflume("task", "status", "--json"))
        scripts = [script for task in tasks for script in task["Scripts"]]
        return all(script["Health"] == "Healthy" and script["Pending"] == 0 for script in scripts)

    def _find_free_port(self) -> int:
        for port in self.candidate_ports:
            if is_port_free(port) and is_port_free(port + CONTROLLER_PORT_OFFSET):
                return port
        raise ExampleError(f"no port is free in {PORT_RANGE}")

    def _spawn_kafka(self) -> None:
        script = SCRIPTS_DIRECTORY / "kafka"
        port_variable = f"KAFKA_PORT={self.ports['kafka']}"
        self.cleanup.callback(subprocess.run, ["env", port_variable, script, "down"])
        # The JVM starts sooner without its optimising compiler.
        self._spawn_process("kafka", "env", port_variable, "JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1", script, "up")

    def _spawn_service(self, service: str) -> None:
        data_arguments = [] if service == "registry" else [self.temporary_directory / service]
        self._spawn_process(service, SCRIPTS_DIRECTORY / "servers", service, *data_arguments, str(self.ports[service]))

    def _spawn_docflume(self) -> None:
        self._spawn_process(
            "docflume",
            os.environ["DOCFLUME_BINARY"],
            "serve",
            f"--data={self.temporary_directory / 'data'}",
            f"--listen={self.get_address('docflume')}",
            f"--file-root={self.file_root}",
        )

    def _spawn_process(self, server: str, *command: str | Path) -> None:
        with self._get_log_path(server).open("wb") as log_file:
            process = subprocess.Popen(
                command,
                env=build_child_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        self.cleanup.callback(kill_process_group, process)
        self.processes[server] = process

    def _wait_until_listening(self, server: str) -> None:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not is_port_listening(self.ports[server]):
            if self.processes[server].poll() is not None or time.monotonic() > deadline:
                raise self._build_startup_error(server)
            time.sleep(POLL_INTERVAL_SECONDS)

    def _build_startup_error(self, server: str) -> ExampleError:
        log = self._get_log_path(server).read_text(errors="replace")
        return ExampleError(f"{server} did not start:\n{log[-LOG_EXCERPT_LENGTH:]}")

    def _get_log_path(self, server: str) -> Path:
        return self.temporary_directory / f"{server}.log"


def build_child_environment() -> dict[str, str]:
    """Returns the environment without the variables that configure the user's own docflume server."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DOCFLUME_") or name == "DOCFLUME_CACHE"
    }


def is_port_free(port: int) -> bool:
    with socket.socket() as probe_socket:
        try:
            probe_socket.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def is_port_listening(port: int) -> bool:
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex(("127.0.0.1", port)) == 0


def kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def isolate_client_settings() -> None:
    """Every server is local, so no client may use a proxy or an AWS profile from the user's settings."""
    for name in list(os.environ):
        if name.startswith("AWS_"):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["AWS_CONFIG_FILE"] = os.devnull
    os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
    proxy_exclusions = "127.0.0.1," + os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    os.environ["no_proxy"] = proxy_exclusions
    os.environ["NO_PROXY"] = proxy_exclusions


def run_example(example: Callable[[ExampleEnvironment], None]) -> None:
    """Runs `example`, and stops its servers when it returns, raises or is interrupted by a signal."""
    isolate_client_settings()
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, lambda signal_number, _: sys.exit(SIGNAL_EXIT_STATUS_BASE + signal_number))
    with ExitStack() as cleanup:
        environment = ExampleEnvironment(Path(sys.argv[0]).parent, cleanup)
        try:
            example(environment)
            environment.print_step("The result is correct")
        except ExampleError as error:
            sys.exit(f"{environment.example_directory.name} failed. {error}")
        finally:
            # A second signal must not interrupt the cleanup.
            for stop_signal in STOP_SIGNALS:
                signal.signal(stop_signal, signal.SIG_IGN)
