"""Tells cloudctl which task is running, and how each host fared."""

import json
import os

from ansible.plugins.callback import CallbackBase

LONGEST_MESSAGE = 16384
HIDDEN = "The output is hidden by no_log."

# Taken out of the environment, so that a playbook which this one starts reports nothing.
FOLDER = os.environ.pop("CLOUDCTL_RESULTS_DIR", None)


def message_of(outcome):
    if "censored" in outcome or outcome.get("_ansible_no_log"):
        return HIDDEN
    items = outcome.get("results")
    for item in items if isinstance(items, list) else []:
        if isinstance(item, dict) and (item.get("failed") or "censored" in item):
            return message_of(item)
    parts = (outcome.get("msg"), outcome.get("stderr") or outcome.get("module_stderr"))
    return "\n".join(str(part).strip() for part in parts if part)[:LONGEST_MESSAGE]


def publish(name, value):
    """A reader sees the whole file or none of it."""
    path = os.path.join(FOLDER, name)
    with open(path + ".new", "w", encoding="utf-8") as file:
        json.dump(value, file)
    os.replace(path + ".new", path)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "cloudctl_results"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self):
        super().__init__()
        self.disabled = FOLDER is None
        self.failures = {}

    def v2_playbook_on_task_start(self, task, is_conditional):
        publish("task.json", task.get_name())

    def v2_playbook_on_handler_task_start(self, task):
        publish("task.json", task.get_name())

    def v2_runner_on_failed(self, result, ignore_errors=False):
        if not ignore_errors:
            self.remember(result)

    def v2_runner_on_unreachable(self, result):
        self.remember(result)

    def v2_playbook_on_stats(self, stats):
        recap = [
            dict(stats.summarize(host), host=host, failure=self.failures.get(host))
            for host in stats.processed
        ]
        publish("recap.json", recap)

    def remember(self, result):
        self.failures[result._host.get_name()] = {
            "task": result._task.get_name(),
            "message": message_of(result._result),
        }
