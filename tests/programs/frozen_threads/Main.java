/** Virtual threads whose frames leave their stacks for the heap, as those of parked threads do in a full collection. */
public class Main {
  public static void main(String[] args) throws Exception {
    Values.check();
    Refreezing.check();
    Lookalikes.check();
    Unwinding.check();
    Calls.check();
    Invalidation.check();
    Reachability.check();
    Traces.check();
    Dumps.check();
    ThreadValues.check();
    VmFrames.check();
    // Before JDK 24, a thread that blocks with or for a monitor keeps its carrier.
    if (Runtime.version().feature() >= 24) Monitors.check();
  }
}
