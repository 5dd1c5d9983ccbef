import com.sun.jdi.Bootstrap;
import com.sun.jdi.VMDisconnectedException;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.Connector;
import com.sun.jdi.connect.ListeningConnector;
import com.sun.jdi.request.EventRequest;
import com.sun.jdi.request.EventRequestManager;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;

/**
 * Prints an address on loopback, and follows each VM that connects there as an IDE with no breakpoints does: its
 * classes, its threads and its uncaught exceptions. It ends when its input does.
 */
public class IdleDebugger {
  public static void main(String[] arguments) throws Exception {
    ListeningConnector connector =
        Bootstrap.virtualMachineManager().listeningConnectors().stream()
            .filter(each -> each.name().equals("com.sun.jdi.SocketListen"))
            .findAny()
            .orElseThrow();
    Map<String, Connector.Argument> options = connector.defaultArguments();
    options.get("localAddress").setValue("127.0.0.1");
    String address = connector.startListening(options);
    System.out.println("127.0.0.1" + address.substring(address.lastIndexOf(':')));
    new Thread(IdleDebugger::endWithInput).start();
    while (true) {
      follow(connector.accept(options));
    }
  }

  private static void endWithInput() {
    try {
      System.in.readAllBytes();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    } finally {
      System.exit(0);
    }
  }

  private static void follow(VirtualMachine vm) throws InterruptedException {
    EventRequestManager requests = vm.eventRequestManager();
    for (EventRequest request :
        List.of(
            requests.createThreadStartRequest(),
            requests.createThreadDeathRequest(),
            requests.createExceptionRequest(null, false, true))) {
      request.setSuspendPolicy(EventRequest.SUSPEND_NONE);
      request.enable();
    }
    try {
      while (true) {
        vm.eventQueue().remove().resume();
      }
    } catch (VMDisconnectedException ended) {
      return;
    }
  }
}
