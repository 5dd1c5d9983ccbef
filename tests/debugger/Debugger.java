import com.sun.jdi.ArrayReference;
import com.sun.jdi.IntegerValue;
import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.StackFrame;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.event.AccessWatchpointEvent;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.ExceptionEvent;
import com.sun.jdi.event.LocatableEvent;
import com.sun.jdi.event.MethodExitEvent;
import com.sun.jdi.event.ModificationWatchpointEvent;
import com.sun.jdi.event.StepEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import com.sun.jdi.request.StepRequest;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * Debugger SOURCE PART,PART... JAVA OPTION...: debugs parts of {@link Debuggee} through JDI, and prints what it sees.
 * Each part is a method here and one there.
 */
public class Debugger {
  private final Session session;
  private final VirtualMachine vm;
  private final EventRequestManager requests;
  private final List<String> source;
  private ThreadReference thread;

  private Debugger(Session session, List<String> source) {
    this.session = session;
    this.source = source;
    vm = session.vm;
    requests = session.requests;
  }

  public static void main(String[] arguments) throws Exception {
    List<String> parts = List.of(arguments[1].split(","));
    Session session = new Session(List.of(arguments).subList(2, arguments.length), parts);
    Debugger debugger = new Debugger(session, Files.readAllLines(Path.of(arguments[0])));
    for (String part : parts) {
      debugger.thread = session.next(BreakpointEvent.class).thread();
      System.out.println(part);
      Debugger.class.getDeclaredMethod(part).invoke(debugger);
    }
    session.finish();
  }

  private Location line(String name) throws Exception {
    int index = 0;
    while (!source.get(index).endsWith("// " + name)) {
      index++;
    }
    return session.main.locationsOfLine(index + 1).get(0);
  }

  private void runTo(String name) throws Exception {
    EventRequest request = session.enable(requests.createBreakpointRequest(line(name)));
    thread = session.next(BreakpointEvent.class).thread();
    requests.deleteEventRequest(request);
  }

  private void step(int size, int depth) throws Exception {
    StepRequest request = session.enable(requests.createStepRequest(thread, size, depth));
    session.next(StepEvent.class);
    requests.deleteEventRequest(request);
    Session.printFrames(thread, 1);
  }

  void breakpoint() throws Exception {
    for (int hit = 0; hit < 3; hit++) {
      runTo("square");
      Session.printFrames(thread, 3);
    }
    var method = session.main.methodsByName("sumOfSquares").get(0);
    var operands = List.of(vm.mirrorOf(4), vm.mirrorOf("evaluated"));
    System.out.println(session.main.invokeMethod(thread, method, operands, ObjectReference.INVOKE_SINGLE_THREADED));
  }

  void stepping() throws Exception {
    step(StepRequest.STEP_LINE, StepRequest.STEP_OUT);
    for (int count = 0; count < 6; count++) {
      step(StepRequest.STEP_LINE, StepRequest.STEP_INTO);
    }
    step(StepRequest.STEP_MIN, StepRequest.STEP_INTO);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OUT);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OUT);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OVER);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OVER);
  }

  void locals() throws Exception {
    vm.resume();
    while (((IntegerValue) session.main.getValue(session.main.fieldByName("total"))).value() != -1) {
      Thread.sleep(5);
    }
    vm.suspend();
    StackFrame frame = Session.frameOf(thread, "spin");
    for (String name : List.of("seed", "wide", "text", "fraction", "neverEscapes")) {
      System.out.println("  " + name + "=" + Session.text(Session.get(frame, name)));
    }
    Session.set(frame, "seed", vm.mirrorOf(0));
    Session.set(frame, "wide", vm.mirrorOf(-1L << 41));
    Session.set(frame, "fraction", vm.mirrorOf(0.25f));
    Session.set(frame, "text", vm.mirrorOf("changed"));
    Session.set(Session.frameOf(thread, "locals"), "outer", vm.mirrorOf(55));
    System.out.println("  now " + Session.get(frame, "wide") + " " + Session.get(frame, "text"));
    session.main.setValue(session.main.fieldByName("total"), vm.mirrorOf(0));
  }

  void exceptions() throws Exception {
    var request = requests.createExceptionRequest(null, true, true);
    request.addClassFilter("Debuggee");
    request.enable();
    for (int count = 0; count < 4; count++) {
      ExceptionEvent event = session.next(ExceptionEvent.class);
      System.out.println("  " + Session.text(event.exception()) + " caught at " + Session.place(event.catchLocation()));
      Session.printFrames(event.thread(), 2);
    }
    requests.deleteEventRequest(request);
  }

  void watches() throws Exception {
    var balance = session.main.fieldByName("balance");
    List<EventRequest> watches =
        List.of(
            session.enable(requests.createAccessWatchpointRequest(balance)),
            session.enable(requests.createModificationWatchpointRequest(balance)),
            session.enable(requests.createModificationWatchpointRequest(session.main.fieldByName("label"))));
    AccessWatchpointEvent read = session.next(AccessWatchpointEvent.class);
    System.out.println("  " + Session.place(read.location()) + " reads " + read.valueCurrent());
    for (int count = 0; count < 2; count++) {
      var write = session.next(ModificationWatchpointEvent.class);
      String change = write.valueCurrent() + " to " + write.valueToBe() + " in " + Session.text(write.object());
      System.out.println("  " + Session.place(write.location()) + " changes " + change);
    }
    requests.deleteEventRequests(watches);
  }

  void methods() throws Exception {
    var entries = requests.createMethodEntryRequest();
    var exits = requests.createMethodExitRequest();
    entries.addClassFilter("Debuggee");
    exits.addClassFilter("Debuggee");
    List<EventRequest> both = List.of(session.enable(entries), session.enable(exits));
    LocatableEvent event;
    do {
      event = session.next(LocatableEvent.class);
      String what = event instanceof MethodExitEvent exit ? " returns " + exit.returnValue() : " begins";
      System.out.println("  " + Session.place(event.location()) + what);
    } while (!(event instanceof MethodExitEvent exit && exit.method().name().equals("methods")));
    requests.deleteEventRequests(both);
  }

  void hotSwap() throws Exception {
    ReferenceType swapped = vm.classesByName("Swapped").get(0);
    byte[] bytes = Files.readAllBytes(Path.of("Swapped.class"));
    byte bipush = 0x10;
    for (int index = 0; index + 1 < bytes.length; index++) {
      if (bytes[index] == bipush && bytes[index + 1] == 17) {
        bytes[index + 1] = 100;
      }
    }
    // The running frame's own class is given its old code again, and still stops at a breakpoint.
    vm.redefineClasses(Map.of(swapped, bytes, session.main, Files.readAllBytes(Path.of("Debuggee.class"))));
    runTo("swapped");
    Session.printFrames(thread, 1);
    session.enable(requests.createBreakpointRequest(session.main.methodsByName("ready").get(0).location()));
  }

  void dropping() throws Exception {
    Session.set(thread.frame(1), "note", vm.mirrorOf("changed note"));
    thread.popFrames(thread.frame(1));
    Session.printFrames(thread, 1);
    System.out.println("  holds " + thread.ownedMonitors().size());
    session.next(BreakpointEvent.class);
    Session.printFrames(thread, 3);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OUT);
    System.out.println("  total " + session.main.getValue(session.main.fieldByName("total")));
    thread.forceEarlyReturn(vm.mirrorOf(7L));
  }

  void virtualThreads() throws Exception {
    ArrayReference threads = (ArrayReference) Session.get(thread.frame(1), "threads");
    thread = (ThreadReference) threads.getValue(threads.length() - 1);
    StackFrame frame = Session.frameOf(thread, "parked");
    System.out.println("  " + Session.place(frame.location()) + " " + Session.locals(frame));
    var request = requests.createBreakpointRequest(line("square"));
    request.addThreadFilter(thread);
    request.enable();
    session.next(BreakpointEvent.class);
    requests.deleteEventRequest(request);
    Session.set(thread.frame(0), "area", vm.mirrorOf(12));
    Session.printFrames(thread, 2);
    step(StepRequest.STEP_LINE, StepRequest.STEP_OUT);
  }
}
