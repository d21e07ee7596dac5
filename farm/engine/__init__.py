"""A run is a function: `execute(request, emit)`. Plain data goes in and out, and there is no store.

The life of a run:

1. `planning` turns the request into *workloads*: one test binary, or the models, for one target,
   TFLite version and variant.
2. The calling thread makes a `Scheduler`, and from then on only carries its *orders* to the devices
   and their *messages* back. No other thread touches the run's state.
3. On `Connect`, a `DeviceWorker` reaches a device, takes its lease and says which machine it is. It
   deploys each workload in turn, has it list its cases, and reports it `Installed`.
4. That workload's `CasePlanner` plans the cases and cuts them into *batches*. Each free slot gets
   one as an `Assignment`.
5. The worker runs the batch under a `BatchMonitor`, which passes on a verdict only if it is the
   case's own doing. The `CaseTracker` makes it a result, or sends the case out again: as a retry,
   as a probe of another backend, or to see the binary's exit.
6. If the link is lost, what was undone goes to the device's siblings while it is connected again.
   The case in flight runs last, alone on its machine, and `Suspects` says whether it is to blame.
7. Once no verdict is still to come on a machine, `Timings` sends out each model that ran well there
   again, alone, to be timed.
8. A device with nothing left to do is released. The run ends when all are, or when it is stopped.

Everything that is learned on the way leaves through `emit`, as the events of `farm.core.events`.
"""

from farm.engine.execution import Stop, execute
from farm.engine.planning import Plan, make_plan, make_request
from farm.engine.request import Request

__all__ = ["Plan", "Request", "Stop", "execute", "make_plan", "make_request"]
