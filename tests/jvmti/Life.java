import com.sun.tools.attach.AgentInitializationException;
import com.sun.tools.attach.VirtualMachine;

/** Goes with `life.c`. Given the path of that library, it attaches it to itself. */
public class Life {
    static class Base {}

    static class Derived extends Base {
        static {
            System.out.println("initialized");
        }
    }

    static native int answer();

    static native int waitInterrupted();

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            VirtualMachine self = VirtualMachine.attach(Long.toString(ProcessHandle.current().pid()));
            try {
                self.loadAgentPath(arguments[0], "fail");
            } catch (AgentInitializationException failure) {
                System.out.println("failed with " + failure.returnValue());
            }
            self.loadAgentPath(arguments[0], "attach");
            System.exit(0);
        }
        System.out.println(System.getProperty("given") + " " + answer());
        Class.forName("Life$Derived");
        for (String name : new String[] {"worker 1", "worker 2"}) {
            Thread worker = new Thread(name);
            worker.start();
            worker.join();
        }
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread.getName().contains("agent's")) System.out.println("the program finds " + thread);
        }
        Thread main = Thread.currentThread();
        new Thread(main::interrupt).start();
        System.out.println("raw wait: " + waitInterrupted() + ", still interrupted: " + Thread.interrupted());
    }
}
