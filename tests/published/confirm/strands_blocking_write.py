"""LocalFileStorage.write does its file I/O on the event loop's thread."""

import asyncio
import sys
import tempfile
import threading

from strands.storage import LocalFileStorage

folder, threads = tempfile.mkdtemp(), set()


def note(event, args):
    if event == "open" and str(args[0]).startswith(folder):
        threads.add(threading.current_thread())


sys.addaudithook(note)
asyncio.run(LocalFileStorage(folder).write("a", b"data"))
assert threading.main_thread() in threads
print("the file was opened on the event loop's thread")
