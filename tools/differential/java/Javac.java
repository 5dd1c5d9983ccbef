import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.spi.ToolProvider;

/** Runs javac on each line of arguments from standard input, and answers with its status. It warms up only once. */
public final class Javac {
  private Javac() {}

  public static void main(String[] args) throws IOException {
    ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      System.out.println("answer: " + javac.run(System.out, System.out, line.split(" ")));
    }
  }
}
