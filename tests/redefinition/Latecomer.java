import com.sun.tools.attach.VirtualMachine;

/** Attaches the agent only after a loop has been compiled with a copy of the method that it then redefines. */
public class Latecomer {
  static volatile int turns;

  static void spin() {
    while (Flag1.isUp()) turns++;
  }

  public static void main(String[] args) throws Exception {
    Thread spinner = new Thread(Latecomer::spin);
    spinner.start();
    while (turns < 1_000_000) Thread.sleep(1);
    VirtualMachine.attach(Long.toString(ProcessHandle.current().pid())).loadAgent("agent.jar");
    Agent.redefine(Flag1.class, '2');
    spinner.join();
    System.out.println("the loop has ended");
  }
}

class Flag1 { static boolean isUp() { return true; } }
class Flag2 { static boolean isUp() { return false; } }
