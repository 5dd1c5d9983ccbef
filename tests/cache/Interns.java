/** Interns a text before hot code first loads it as a literal. */
public final class Interns {
  static String name(int x) {
    return x >= 0 ? "early" : "laterliteral";
  }

  public static void main(String[] args) throws InterruptedException {
    name(0);
    // Stored code is installed meanwhile, if it can be.
    Thread.sleep(200);
    String own = new StringBuilder("later").append("literal").toString();
    System.out.println(own.intern() == own);
    int same = 0;
    for (int i = 0; i < 20_000; i++) {
      same += name(i % 2 - 1) == own ? 1 : 0;
    }
    System.out.println(same);
  }
}
