import java.lang.instrument.ClassDefinition;
import java.util.Arrays;

/** Makes more versions than the limit on metadata has room for, while another thread calls them. */
public class Churn {
  static volatile boolean isDone;

  /** Adds an attribute of no meaning, named as the source file is. */
  static ClassDefinition padded(char version) {
    byte[] file = Agent.version(Churned1.class, version).getDefinitionClassFile();
    int padding = 1 << 16, sourceFile = file.length - 8;
    byte[] larger = Arrays.copyOf(file, file.length + 6 + padding);
    larger[sourceFile - 1]++;
    System.arraycopy(file, file.length - 2, larger, file.length, 2);
    larger[file.length + 3] = 1;
    return new ClassDefinition(Churned1.class, larger);
  }

  public static void main(String[] args) throws Exception {
    Thread caller = new Thread(() -> {
      while (!isDone) {
        String text = Churned1.text(100);
        if (!text.equals("first") && !text.equals("second")) System.out.println("unexpected: " + text);
      }
    });
    caller.start();
    ClassDefinition[] versions = {padded('1'), padded('2')};
    for (int i = 0; i < 600; i++) Agent.redefine(versions[i % 2]);
    isDone = true;
    caller.join();
    System.out.println(Churned1.text(0));
  }
}

class Churned1 {
  static String text(int depth) { return depth == 0 ? new Error("first").getMessage() : text(depth - 1); }
}

class Churned2 {
  static String text(int depth) { return depth > 0 ? text(depth - 1) : "second"; }
}
