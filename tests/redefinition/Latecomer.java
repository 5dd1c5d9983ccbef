import com.sun.tools.attach.VirtualMachine;

/** Attaches the agent only when frames are running compiled copies of the method that it then redefines. */
public class Latecomer {
  static volatile int turns;

  static void spin() {
    while (Flag1.isUp()) turns++;
  }

  /** The test keeps it from being inlined. */
  static void change(boolean isDue) throws Exception {
    if (!isDue) return;
    VirtualMachine.attach(Long.toString(ProcessHandle.current().pid())).loadAgent("agent.jar");
    Agent.redefine(Flag1.class, '2');
  }

  /** It has no loop, and assumes nothing but that its callee stays as it is. */
  static boolean after(boolean isDue) throws Exception {
    change(isDue);
    return Flag1.isUp();
  }

  public static void main(String[] args) throws Exception {
    Thread spinner = new Thread(Latecomer::spin);
    spinner.start();
    for (int i = 0; i < 20_000; i++) after(false);
    while (turns < 1_000_000) Thread.sleep(1);
    boolean isUp = after(true);
    spinner.join();
    System.out.println("the loop has ended, and the waiting frame saw " + isUp);
  }
}

class Flag1 { static boolean isUp() { return true; } }
class Flag2 { static boolean isUp() { return false; } }
