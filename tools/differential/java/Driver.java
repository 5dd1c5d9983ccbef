import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * Runs each program that is named on a line of standard input, and answers with its digest after each phase. The name may
 * be followed by the number of rounds in the first phase, and the program's setting.
 *
 * <p>The first phase has only usual inputs. Each later one has a few oddities on for half of its rounds, so that
 * methods are compiled again. Every phase ends with one round for each oddity. With -Dtrace=true every call is printed.
 */
public final class Driver {
  private static final int PHASES = 3;
  private static final int ROUNDS = 64;
  private static final boolean TRACES = Boolean.getBoolean("trace");

  private final Program program;
  private long random;
  private int thrownCount;

  private Driver(String name) throws ReflectiveOperationException {
    random = name.hashCode();
    Program.seen = Program.noise = Program.oddities = 0;
    ClassLoader loader = new ProgramLoader(Driver.class.getClassLoader(), name);
    program = (Program) loader.loadClass(name).getConstructor().newInstance();
    Program.plugins = new Plugins(program.lookup);
  }

  private int next() {
    random = random * 6364136223846793005L + 1442695040888963407L;
    return (int) (random >>> 33);
  }

  private void round(int oddities) {
    Program.oddities = oddities;
    program.vary();
    for (int entry = 0; entry < program.entryCount; entry++) {
      Program.noise = next();
      Throwable thrown = null;
      try {
        program.enter(entry, next() % 50, next() - next(), random);
      } catch (Throwable t) {
        thrown = t;
        thrownCount++;
        Program.see(t);
        program.reset();
      }
      if (TRACES) {
        System.out.println("entry " + entry + ", oddities " + oddities + ": " + Program.seen);
        if (thrown != null) {
          thrown.printStackTrace(System.out);
        }
      }
    }
  }

  private String run(int firstRounds) {
    StringBuilder digests = new StringBuilder();
    for (int phase = 0; phase < PHASES; phase++) {
      int lasting = phase == 0 ? 0 : next() & next();
      for (int round = phase == 0 ? ROUNDS - firstRounds : 0; round < ROUNDS; round++) {
        if (round == ROUNDS - 1 && phase != 1) {
          Program.plugins.allowUnloading();
        }
        round(round % 2 == 0 ? lasting : 0);
      }
      for (int oddity = 0; oddity < program.oddityCount; oddity++) {
        round(1 << oddity);
      }
      Program.see(Digests.ofFields(program.getClass(), null, 2));
      digests.append(Long.toHexString(Program.seen)).append(' ');
      program.reset();
    }
    return digests.append(thrownCount).append(" thrown").toString();
  }

  public static void main(String[] args) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String request; (request = requests.readLine()) != null; ) {
      String[] words = request.split(" ");
      int firstRounds = words.length > 1 ? Integer.parseInt(words[1]) : ROUNDS;
      Program.setting = words.length > 2 ? Integer.parseInt(words[2]) : 0;
      // One write, so that no line of the VM's log gets into it.
      System.out.print("answer: " + new Driver(words[0]).run(firstRounds) + "\n");
    }
  }
}
