import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.ReentrantLock;

/** A VM for tools to attach to. It does what each line of its input says, and ends with that input. */
public class Target {
  static final Target[] KEPT = new Target[1234];
  static final ReentrantLock LOCK = new ReentrantLock();
  static int sink;

  static int hot(int value) {
    return value % 3 == 0 ? value * 31 : value + 7;
  }

  static int lukewarm(int value) {
    return value > 5 ? value : -value;
  }

  static class Late {
    static int lukewarm(int value) {
      return value > 5 ? value : -value;
    }
  }

  public static void main(String[] arguments) throws Exception {
    for (int index = 0; index < KEPT.length; index++) KEPT[index] = new Target();
    LOCK.lock();
    System.out.println(ProcessHandle.current().pid());
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; System.out.println("done")) {
      switch (line) {
        case "hot" -> {
          for (int turn = 0; turn < 6000; turn++) sink += hot(turn);
        }
        case "lukewarm" -> {
          for (int turn = 0; turn < 50; turn++) sink += lukewarm(turn);
        }
        case "late" -> {
          for (int turn = 0; turn < 50; turn++) sink += Late.lukewarm(turn);
        }
        case "halt" -> Runtime.getRuntime().halt(0);
        case "exhaust" -> sink = new long[1 << 28].length;
        default -> {}
      }
    }
  }
}
