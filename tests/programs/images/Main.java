import static support.Checks.*;

import java.awt.Color;
import java.awt.Graphics2D;
import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import javax.imageio.ImageIO;

/** The JDK's graphics libraries load and draw. They ask more of the VM than those of java.base. */
public class Main {
  public static void main(String[] args) throws Exception {
    BufferedImage image = new BufferedImage(64, 64, BufferedImage.TYPE_INT_RGB);
    Graphics2D graphics = image.createGraphics();
    graphics.setColor(Color.ORANGE);
    graphics.fillOval(8, 4, 40, 50);
    graphics.dispose();
    for (String format : new String[] {"png", "jpeg"}) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      say(format + " written", ImageIO.write(image, format, bytes));
      say(format + " hash", Arrays.hashCode(bytes.toByteArray()));
    }
  }
}
