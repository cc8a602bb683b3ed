"""The Jupyter kernel, with a real ipykernel."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from support import install_package


class JupyterTest(unittest.TestCase):
    def start(self, request):
        """Sends a cell. Returns a function that gives its next output of one of some kinds."""
        number = self.client.execute(request)

        def next_output(*kinds):
            while True:
                message = self.client.get_iopub_msg(timeout=60)
                is_idle = message["content"].get("execution_state") == "idle"
                kind = "idle" if is_idle else message["msg_type"]
                if message["parent_header"].get("msg_id") == number and kind in kinds:
                    return message["content"]

        return next_output

    def printed_by(self, cell):
        next_output, text = self.start(cell), ""
        while "text" in (output := next_output("stream", "idle")):
            text += output["text"]
        return text

    def test_findings_and_the_cause_of_death_appear_below_their_cells(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        environment = {**install_package(scratch.name), "IPYTHONDIR": scratch.name}
        install = [sys.executable, "-m", "culprit_cuda.jupyter", "install", "--prefix", scratch.name]
        subprocess.run(install, env=environment, check=True)
        kernels = KernelSpecManager(kernel_dirs=[os.path.join(scratch.name, "share/jupyter/kernels")])
        manager = KernelManager(kernel_name="culprit", kernel_spec_manager=kernels)
        # Neither a file beside the notebook nor a front end's argument keeps the kernel from starting.
        Path(scratch.name, "random.py").write_text("raise SystemExit")
        manager.start_kernel(env=environment, cwd=scratch.name, extra_arguments=["--HistoryManager.hist_file=:memory:"])
        self.addCleanup(manager.shutdown_kernel, now=True)
        self.client = manager.client()
        self.client.start_channels()
        self.addCleanup(self.client.stop_channels)
        self.client.wait_for_ready(timeout=60)

        self.assertEqual(self.printed_by("from driver import *\nprint(6 * 7)"), "42\n")
        self.assertEqual(self.printed_by("def record(event):\n    cuda.cuEventRecord(event, None)"), "")
        text = self.printed_by("event = dead_event()\nrecord(event)")
        self.assertIn("event used after it was destroyed", text)
        self.assertIn("Cell In[2], line 2: cuda.cuEventRecord(event, None)", text)
        self.assertIn("Cell In[3], line 1", text)
        self.assertIn("[stale-handle", self.printed_by("%%capture\nrecord(event)"))

        # Only the subprocess can be interrupted here.
        next_output = self.start("import os\nos.system('touch started; exec sleep 100')")
        while not Path(scratch.name, "started").exists():
            time.sleep(0.01)
        manager.interrupt_kernel()
        next_output("idle")

        # Python would not see a signal that came just before one long sleep until that ended.
        next_output = self.start("import time\nprint(flush=True)\nwhile True: time.sleep(0.1)")
        next_output("stream")
        manager.interrupt_kernel()
        self.assertEqual(next_output("error")["ename"], "KeyboardInterrupt")
        next_output("idle")

        # The kernel drops the cells that come just after an error.
        while self.printed_by("print(1)") != "1\n":
            pass
        death = "\n".join(self.start("import ctypes\nctypes.memset(0, 0, 1)")("error")["traceback"])
        self.assertRegex(death, r"^The kernel has died.\nculprit: error: .*\n\n  Cell In\[\d+\], line 2: ctypes.memset")
        self.assertIn("SIGSEGV", death)
        self.assertNotIn("stale-handle", death)
        self.assertEqual(manager.provisioner.process.wait(60), 139)

        manager.restart_kernel(now=True)
        self.client.wait_for_ready(timeout=60)
        self.assertEqual(self.printed_by("print(6 * 7)"), "42\n")


if __name__ == "__main__":
    unittest.main()
