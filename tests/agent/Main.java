import java.util.Arrays;
import java.util.zip.Adler32;

public class Main {
  public static void main(String[] args) {
    System.out.println("original " + new Adler32().getValue());
    System.out.println("size: " + Agent.instrumentation.getObjectSize(new int[5]));
    System.out.println("loaded: " + Arrays.asList(Agent.instrumentation.getAllLoadedClasses()).contains(Main.class));
    System.out.println("initiated: " + Arrays.asList(Agent.instrumentation.getInitiatedClasses(null)).contains(Main.class));
  }
}
