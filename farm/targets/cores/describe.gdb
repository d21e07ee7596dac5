# Writes what gdb sees in a core to answer.json. The thread that got the signal is selected already.
python
import json
import re

MOST_FRAMES = 100


def describe(frame):
    if frame.type() == gdb.SIGTRAMP_FRAME:
        return {"function": "<signal handler called>"}
    place = frame.find_sal()
    has_line = place.symtab is not None and place.line > 0
    return {
        "function": frame.name(),
        "file": place.symtab.filename if has_line else None,
        "line": place.line if has_line else None,
        "library": library_at(frame.pc()) or library_at(frame.pc() - 1),
    }


def library_at(address):
    """A call that never returns may be the last instruction of its library."""
    if address > 0 and gdb.solib_name(address):
        return gdb.solib_name(address)
    for start, end, name in sections:
        if int(start, 16) <= address < int(end, 16):
            return name or gdb.current_progspace().filename
    return None


files = gdb.execute("info files", to_string=True).partition("Local exec file")[2]
sections = re.findall(r"0x(\w+) - 0x(\w+) is \S+(?: in (.*))?", files)
frames = []
try:
    frame = gdb.newest_frame()
    while frame and len(frames) < MOST_FRAMES:
        frames.append(describe(frame))
        frame = frame.older()
except gdb.error:  # The rest of the stack is spoilt.
    pass

listed = gdb.execute("info sharedlibrary", to_string=True)
with open("answer.json", "w") as answer:
    json.dump({"frames": frames, "missing": re.findall(r"(?m)^ +No +(.+)$", listed)}, answer)
end
