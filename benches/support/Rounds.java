import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * Rounds SECONDS CLASS METHOD ARGUMENTS...: calls a static method again and again, which must give and print the same each
 * time. Prints that, and then the median seconds of the last third of the rounds.
 *
 * <p>The folder that the property {@code rounds.folder} names, if any, is emptied after each round.
 */
public class Rounds {
  private static final int MIN_ROUNDS = 6;

  public static void main(String[] args) throws Exception {
    boolean isMain = args[2].equals("main");
    Class<?> holder = Class.forName(args[1]);
    Method work = isMain ? holder.getMethod("main", String[].class) : holder.getDeclaredMethod(args[2]);
    Object[] arguments = isMain ? new Object[] {Arrays.copyOfRange(args, 3, args.length)} : new Object[0];
    String folder = System.getProperty("rounds.folder");
    PrintStream out = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true));

    List<Long> times = new ArrayList<>();
    String first = null;
    long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000;
    while (times.size() < MIN_ROUNDS || System.nanoTime() < end) {
      long start = System.nanoTime();
      Object result = work.invoke(null, arguments);
      times.add(System.nanoTime() - start);
      String outcome = printed.toString() + result;
      if (first != null && !first.equals(outcome)) throw new AssertionError(outcome + " after " + first);
      first = outcome;
      printed.reset();
      if (folder != null) empty(Path.of(folder));
    }
    List<Long> late = times.subList(times.size() * 2 / 3, times.size());
    late.sort(null);
    out.println(first);
    out.println(late.get(late.size() / 2) / 1e9);
    // A program may have left threads behind.
    System.exit(0);
  }

  private static void empty(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.skip(1).sorted(Comparator.reverseOrder()).toList()) Files.deleteIfExists(path);
    }
  }
}
