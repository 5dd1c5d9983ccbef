import com.sun.jdi.Bootstrap;
import com.sun.jdi.ClassType;
import com.sun.jdi.Location;
import com.sun.jdi.ObjectReference;
import com.sun.jdi.StackFrame;
import com.sun.jdi.StringReference;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.Value;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.Connector;
import com.sun.jdi.connect.ListeningConnector;
import com.sun.jdi.event.ClassPrepareEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.event.VMDeathEvent;
import com.sun.jdi.event.VMDisconnectEvent;
import com.sun.jdi.event.VMStartEvent;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** A VM that runs {@link Debuggee} under the JDK's debugging agent. Each event stops all of its threads. */
final class Session {
  final VirtualMachine vm;
  final EventRequestManager requests;
  final ClassType main;
  private final Process process;
  private final Deque<Event> waiting = new ArrayDeque<>();

  Session(List<String> java, List<String> parts) throws Exception {
    ListeningConnector connector =
        Bootstrap.virtualMachineManager().listeningConnectors().stream()
            .filter(each -> each.name().equals("com.sun.jdi.SocketListen"))
            .findAny()
            .orElseThrow();
    Map<String, Connector.Argument> options = connector.defaultArguments();
    options.get("localAddress").setValue("127.0.0.1");
    options.get("timeout").setValue("120000");
    String address = connector.startListening(options);
    List<String> command = new ArrayList<>(java);
    command.add("-agentlib:jdwp=transport=dt_socket,address=127.0.0.1" + address.substring(address.lastIndexOf(':')));
    command.add("Debuggee");
    command.addAll(parts);
    process = new ProcessBuilder(command).redirectErrorStream(true).start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    vm = connector.accept(options);
    connector.stopListening(options);
    requests = vm.eventRequestManager();
    if (!(vm.eventQueue().remove().iterator().next() instanceof VMStartEvent)) {
      throw new AssertionError("the first event is not the VM's start");
    }
    var preparation = requests.createClassPrepareRequest();
    preparation.addClassFilter("Debuggee");
    preparation.enable();
    main = (ClassType) next(ClassPrepareEvent.class).referenceType();
    requests.createBreakpointRequest(main.methodsByName("ready").get(0).location()).enable();
  }

  /** Lets the VM run until its next event, which must be of this kind. */
  <T extends Event> T next(Class<T> kind) throws InterruptedException {
    if (waiting.isEmpty()) {
      vm.resume();
      waiting.addAll(vm.eventQueue().remove());
    }
    return kind.cast(waiting.remove());
  }

  <T extends EventRequest> T enable(T request) {
    request.enable();
    return request;
  }

  /** Lets the program end, and prints what it has. */
  void finish() throws Exception {
    next(VMDeathEvent.class);
    while (!vm.eventQueue().remove().stream().anyMatch(VMDisconnectEvent.class::isInstance)) {
      vm.resume();
    }
    System.out.print(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8));
    System.out.println("exit " + process.waitFor());
  }

  static String place(Location at) {
    return at == null ? "nowhere" : at.method().name() + ":" + at.lineNumber() + "@" + at.codeIndex();
  }

  static String text(Value value) {
    boolean hasIdentity = value instanceof ObjectReference && !(value instanceof StringReference);
    return hasIdentity ? value.type().name() : String.valueOf(value);
  }

  static String locals(StackFrame frame) throws Exception {
    StringJoiner all = new StringJoiner(", ", "{", "}");
    for (var variable : frame.visibleVariables()) {
      all.add(variable.name() + "=" + text(frame.getValue(variable)));
    }
    return all.toString();
  }

  static void printFrames(ThreadReference thread, int count) throws Exception {
    for (StackFrame frame : thread.frames(0, count)) {
      System.out.println("  " + place(frame.location()) + " " + locals(frame));
    }
  }

  static StackFrame frameOf(ThreadReference thread, String method) throws Exception {
    return thread.frames().stream().filter(it -> it.location().method().name().equals(method)).findFirst().orElseThrow();
  }

  static Value get(StackFrame frame, String name) throws Exception {
    return frame.getValue(frame.visibleVariableByName(name));
  }

  static void set(StackFrame frame, String name, Value value) throws Exception {
    frame.setValue(frame.visibleVariableByName(name), value);
  }
}
