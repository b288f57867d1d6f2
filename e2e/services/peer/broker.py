"""A service broker on openbrokerapi, which does all of the protocol. The tests steer it through /test.

It prints its URL, and runs until its input closes. Given the folder of PostgreSQL's programs, it starts a server of
its own, on which each instance is a database and each binding a role.
"""

import contextlib
import logging
import os
import pwd
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

from flask import Flask, g, request
from openbrokerapi import api, errors
from openbrokerapi import service_broker as osb
from openbrokerapi.auth import BrokerAuthenticator
from openbrokerapi.catalog import Schemas, ServicePlan
from werkzeug.serving import make_server

# A rule has a pattern for "METHOD path", and how often it applies. With `works`, the request is carried out first.
# Then the answer hangs for as long as the rule stands, or is replaced by `code` and `body`.
settings = {"services": [], "login": "", "async": False, "busy": False, "fails": False, "retryAfter": None, "rules": []}
calls, instances, bindings = [], {}, {}
changed = threading.Condition()


@contextlib.contextmanager
def postgres(programs):
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            os.chown(folder, pwd.getpwnam(user).pw_uid, -1)
        common = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = ["-D", "data", "-U", "admin", "--no-sync", "--no-locale", "--auth-local=trust", "--auth-host=md5"]
        subprocess.run([f"{programs}/initdb", *setup], check=True, **common)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        options = ["-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", folder, "-c", "log_min_messages=panic"]
        server, address = subprocess.Popen([f"{programs}/postgres", *options], **common), ["-h", folder, "-p", port]

        def sql(statement):
            command = [f"{programs}/psql", "-X", *address, "-U", "admin", "-d", "postgres", "-Atc", statement]
            return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

        try:
            while subprocess.run([f"{programs}/pg_isready", "-q", *address], check=False).returncode:
                assert server.poll() is None, "PostgreSQL has ended"
                time.sleep(0.05)
            yield sql, port
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


class Broker(osb.ServiceBroker):
    def __init__(self, sql, port):
        self.sql, self.port = sql, port

    def catalog(self):
        def plan(fields):
            return ServicePlan(**fields | {"schemas": Schemas(**fields.get("schemas", {}))})

        return [osb.Service(**it | {"plans": [plan(each) for each in it["plans"]]}) for it in settings["services"]]

    def provision(self, instance_id, details, async_allowed, **kwargs):
        wanted = {"plan": details.plan_id, "parameters": details.parameters}
        state = osb.ProvisionState.IDENTICAL_ALREADY_EXISTS
        if instance_id not in instances:
            self.sql(f'CREATE DATABASE "{instance_id}"')
            instances[instance_id], state = wanted, osb.ProvisionState.SUCCESSFUL_CREATED
        elif instances[instance_id] != wanted:
            raise errors.ErrInstanceAlreadyExists()
        if settings["async"]:
            return osb.ProvisionedServiceSpec(osb.ProvisionState.IS_ASYNC, operation="make it & so")
        return osb.ProvisionedServiceSpec(state, dashboard_url=f"https://console.example.com/{instance_id}")

    def update(self, instance_id, details, async_allowed, **kwargs):
        given = {"plan": details.plan_id, "parameters": details.parameters}
        instances[instance_id] |= {name: value for name, value in given.items() if value is not None}
        return osb.UpdateServiceSpec(settings["async"], "update")

    def deprovision(self, instance_id, details, async_allowed, **kwargs):
        if instances.pop(instance_id, None) is None:
            raise errors.ErrInstanceDoesNotExist()
        self.sql(f'DROP DATABASE "{instance_id}"')
        return osb.DeprovisionServiceSpec(settings["async"], "delete")

    def bind(self, instance_id, binding_id, details, async_allowed, **kwargs):
        state = osb.BindState.IDENTICAL_ALREADY_EXISTS
        if binding_id not in bindings:
            password = secrets.token_hex()
            self.sql(f"CREATE ROLE \"{binding_id}\" LOGIN PASSWORD '{password}'")
            uri = f"postgresql://{binding_id}:{password}@127.0.0.1:{self.port}/{instance_id}"
            bindings[binding_id] = {"uri": uri, "password": password, "port": int(self.port)}
            state = osb.BindState.SUCCESSFUL_BOUND
        if settings["async"]:
            return osb.Binding(osb.BindState.IS_ASYNC, operation="bind")
        return osb.Binding(state, credentials=bindings[binding_id])

    def get_binding(self, instance_id, binding_id, **kwargs):
        return osb.GetBindingSpec(credentials=bindings[binding_id])

    def unbind(self, instance_id, binding_id, details, async_allowed, **kwargs):
        if bindings.pop(binding_id, None) is None:
            raise errors.ErrBindingDoesNotExist()
        self.sql(f'DROP ROLE "{binding_id}"')
        return osb.UnbindSpec(settings["async"], "delete")

    def last_operation(self, operation_data, **kwargs):
        if settings["busy"]:
            return osb.LastOperation(osb.OperationState.IN_PROGRESS, f"working on {operation_data}")
        if settings["fails"] and operation_data != "delete":
            return osb.LastOperation(osb.OperationState.FAILED, "out of disks")
        return osb.LastOperation(osb.OperationState.SUCCEEDED, "done")

    last_binding_operation = last_operation


class Login(BrokerAuthenticator):
    def authenticate(self):
        given = request.headers.get("Authorization")
        return None if given == settings["login"] else ({"description": f"who is {given}?"}, 401)


def application(broker):
    app, logger = Flask(__name__), logging.getLogger("broker")
    logger.disabled = logging.getLogger("werkzeug").disabled = True
    app.register_blueprint(api.get_blueprint(broker, None, logger, authenticator=Login()))

    @app.post("/test")
    def steer():
        with changed:
            settings.update(request.get_json())
            changed.notify_all()
        databases = broker.sql("SELECT datname FROM pg_database WHERE datname LIKE '%-%'").split()
        return {"calls": calls, "instances": instances, "bindings": bindings, "databases": databases}

    def follow(rule):
        if "code" in rule:
            return app.make_response((rule["body"], rule["code"]))
        with changed:
            changed.wait_for(lambda: not any(it is rule for it in settings["rules"]))
        return app.make_response(("", 503))

    @app.before_request
    def before():
        line, g.rule = f"{request.method} {request.path}", None
        if request.path != "/test":
            calls.append(
                {"line": line, "at": time.time(), "query": request.args, "body": request.get_json(silent=True)}
            )
            g.rule = next((it for it in settings["rules"] if it["times"] and re.search(it["pattern"], line)), None)
        if g.rule:
            g.rule["times"] -= 1
        return follow(g.rule) if g.rule and not g.rule.get("works") else None

    @app.after_request
    def after(response):
        if settings["retryAfter"] and request.path.endswith("last_operation"):
            response.headers["Retry-After"] = settings["retryAfter"]
        return follow(g.rule) if g.rule and g.rule.get("works") else response

    return app


def main():
    with postgres(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext((lambda _: "", "0")) as (sql, port):
        server = make_server("127.0.0.1", 0, application(Broker(sql, port)), threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        sys.stdin.read()
    os._exit(0)


main()
