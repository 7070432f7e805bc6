"""A chart repository to which a test publishes versions."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.support.servers import file_server

# Shows the chart's version and the value "key".
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: {{ .Chart.Version | quote }}, key: {{ .Values.key | default "none" | quote }}}
"""


class Repository:
    def __init__(self, w, folder, url, served):
        self.w, self.folder, self.url, self.served = w, folder, url, served

    def publish(self, version, *templates, crds=(), name="app"):
        chart = self.w.chart_folder(SETTINGS, *templates, crds=crds, folder="published")
        (chart / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: {version}\n")
        for command in (["package", chart, "--destination", self.folder], ["repo", "index", self.folder]):
            subprocess.run(["helm", *command], check=True, capture_output=True)

    def empty(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()

    def addon(self, version, **spec):
        return self.w.document({"helm": {"repository": self.url, "chart": "app", "version": version}}, **spec)


@contextmanager
def repository(w):
    (folder := w.folder / "repository").mkdir()
    with file_server(folder) as (url, served):
        yield Repository(w, folder, url, served)
