"""The stacks that the layer captures have Python's frames, in every interpreter that is installed."""

import json
import subprocess
import sys
import tempfile
import unittest

from support import CULPRIT, ENVIRONMENT, PROGRAMS, interpreters, marked_line, run

SCRIPT = PROGRAMS / "mistakes.py"


def at(mark):
    return marked_line(SCRIPT, mark)


def alarms(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def frames(finding, role):
    return next(site["stack"] for site in finding["sites"] if site["role"] == role)


def own_lines(finding, role):
    return [(frame["function"], frame["line"]) for frame in frames(finding, role) if frame.get("file") == str(SCRIPT)]


class StacksTest(unittest.TestCase):
    def in_each_interpreter(self, case, check):
        for python in interpreters():
            with self.subTest(python):
                process, report = run(python, "-S", SCRIPT, case)
                check(process, alarms(report))

    def test_creation_destruction_and_use_each_have_their_line(self):
        def check(process, findings):
            [finding] = findings
            self.assertEqual(finding["location"]["line"], at("used"))
            created = [("__init__", at("created")), ("life_of_a_handle", at("constructed"))]
            self.assertEqual(own_lines(finding, "created")[:2], created)
            self.assertEqual(own_lines(finding, "destroyed"), [("closer", at("destroyed")), ("größe", at("closed"))])
            self.assertNotIn("__init__", [frame.get("file") for frame in frames(finding, "created")])
            for mark in ("created", "destroyed", "used"):
                self.assertIn(f"mistakes.py:{at(mark)}", process.stderr)
            self.assertNotRegex(process.stderr, r"<module> .*\n +\.\.\. \d+ frames in", "the start-up is left out")

        self.in_each_interpreter("life_of_a_handle", check)

    def test_the_users_line_is_found_beyond_a_framework_and_a_cut_native_stack(self):
        def check(process, findings):
            [finding] = findings
            self.assertEqual([frame.get("function") for frame in frames(finding, "created")].count("create"), 21)
            for mark in ("framework_creates", "framework_destroys"):
                self.assertIn(f"mistakes.py:{at(mark)}", process.stderr)

        self.in_each_interpreter("through_a_framework", check)

    def test_markers_keep_the_python_lines_that_may_have_faulted_few(self):
        _, report = run(sys.executable, "-S", PROGRAMS / "many_lines.py")
        [finding] = alarms(report)
        places = [place["location"] for place in finding.get("candidates", [finding])]
        self.assertIn(("/steps.py", 17), [(place["file"], place["line"]) for place in places])
        self.assertLessEqual(len(places), 12)

    def test_two_mistakes_with_one_native_stack_stay_apart(self):
        def check(_, findings):
            found = sorted((finding["location"]["line"], finding["count"]) for finding in findings)
            self.assertEqual(found, [(at("first"), 3), (at("second"), 3)])

        self.in_each_interpreter("two_mistakes", check)

    def test_a_librarys_calls_and_those_of_its_callback_each_have_their_line(self):
        def check(_, findings):
            marks = ["library_first"] * 3 + ["library_second"] * 3
            marks += ["callback_first", "callback_second", "callback_unseen"] + ["callback_nested"] * 3
            in_order = sorted(findings, key=lambda finding: finding["location"]["line"])
            self.assertEqual([own_lines(finding, "created")[0][1] for finding in in_order], list(map(at, marks)))

        self.in_each_interpreter("inside_a_library", check)

    def test_code_is_not_taken_for_earlier_code_at_its_address(self):
        def check(process, findings):
            self.assertLess(int(process.stdout), 20, "no address was used again, so this tests nothing")
            innermost = next(frame for frame in frames(findings[0], "created") if frame.get("function") == "<module>")
            self.assertEqual((innermost["file"], innermost["line"]), ("cell19", 20))

        self.in_each_interpreter("code_at_a_reused_address", check)

    def test_threads_that_outlive_the_interpreter_do_no_harm(self):
        self.in_each_interpreter("daemon_at_exit", lambda process, _: self.assertGreaterEqual(process.returncode, 0))

    def test_no_python_frame_is_read_once_the_interpreter_is_shutting_down(self):
        for python in interpreters():
            with self.subTest(python):
                [finding] = run(python, "-S", SCRIPT, "at_shutdown")[1]["findings"]
                self.assertEqual(own_lines(finding, "created"), [])

    def test_a_call_from_a_subinterpreter_has_the_line_that_entered_it(self):
        def check(process, findings):
            if "ModuleNotFoundError" in process.stderr:
                self.skipTest("it has no _testcapi")
            self.assertIn(("in_subinterpreter", at("subinterpreter")), own_lines(findings[0], "created"))

        self.in_each_interpreter("in_subinterpreter", check)

    def test_calls_from_destructors_read_no_freed_frame(self):
        for python in interpreters():
            with self.subTest(python):
                process, report = run(python, "-S", "-X", "dev", SCRIPT, "destructors")
                self.assertEqual((process.returncode, alarms(report)), (0, []), process.stderr)
                self.assertGreater(report["coverage"]["driver_calls"], 4500)

    def test_a_call_of_the_autograd_thread_is_tied_to_backward_and_says_so(self):
        process, report = run(sys.executable, SCRIPT, "backward")
        [finding] = alarms(report)
        self.assertNotIn("AssertionError", process.stderr)
        self.assertEqual(finding["location"]["line"], at("backward"))
        self.assertIn("autograd thread", " ".join(finding["evidence"]))

    def test_a_call_of_another_thread_is_not(self):
        [finding] = alarms(run(sys.executable, SCRIPT, "beside_backward")[1])
        self.assertEqual(own_lines(finding, "use"), [])

    def test_a_worker_whose_error_ends_its_parent_is_found_at_its_line(self):
        def check(process, findings):
            [finding] = findings
            self.assertEqual((finding["cause"], finding["location"]["line"]), ("fork-after-init", at("worker")))
            self.assertIn(("pool", at("forked")), own_lines(finding, "related"))
            self.assertIn("driver.py:7", process.stderr)

        self.in_each_interpreter("pool", check)

    def test_triage_finds_that_worker_in_the_report_folder(self):
        with tempfile.TemporaryDirectory() as folder:
            words = [CULPRIT, "run", "--report-dir", folder, "--", sys.executable, SCRIPT, "pool"]
            subprocess.run(words, env=ENVIRONMENT, capture_output=True, check=False)
            triage = subprocess.run(
                [CULPRIT, "triage", folder, "--json", "/dev/stdout"], capture_output=True, check=False
            )
        first = json.loads(triage.stdout)["groups"][0]
        self.assertEqual((first["cause"], first["location"]["line"]), ("fork-after-init", at("worker")))

    def test_a_worker_that_does_without_cuda_is_no_mistake(self):
        process, report = run(sys.executable, SCRIPT, "pool_that_does_without")
        self.assertEqual((process.returncode, alarms(report)), (0, []))


if __name__ == "__main__":
    unittest.main()
