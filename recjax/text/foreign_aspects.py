"""The usual words for the listed aspects in Portuguese, Spanish, French, Italian, German, Dutch and Russian.

An encoder finds further ones, and those of other languages, but it is unsure of single words.
"""

from recjax.text.english_aspects import BREAKAGE, BUILD, DELIVERY, DURABILITY

# By `Concept.key`: the nouns, then after a bar the words that only imply the aspect.
_WORDS = {
    "price": "preço preco custo valor custo-benefício precio precios prix prezzo preis prijs prijzen цена цены ценам | "
    "barato caro barata cara cher chère teuer günstig duur goedkoop дорого недорого",
    BUILD: "material acabamento acabado materiales finition materiale verarbeitung afwerking сборка материал | "
    "frágil fragil resistente robusto robuste stabil stevig",
    DURABILITY: "durabilidade durabilidad durabilité haltbarkeit | durável duradero langlebig",
    BREAKAGE: "defeito defeitos defecto panne difetto defekt брак | quebrou quebrado queimou estragou pifou roto "
    "rompió cassé rotto kaputt kapot сломался",
    "ease of use": "manuseio usabilidade manejo bedienung bediening | prático prática práctico pratique praktisch",
    "size": "tamanho espaço tamaño espacio taille spazio größe formaat ruimte размер | "
    "espaçoso espacioso spacieux geräumig",
    "weight": "peso poids gewicht вес | leve ligero léger pesado lourd",
    "comfort": "conforto comodidad confort komfort | confortável cómodo cómoda confortable comodo bequem comfortabel",
    "design": "design diseño visual aparência дизайн | lindo linda bonito bonita",
    "sound": "som áudio audio sonido suono klang geluid звук |",
    "noise": "barulho ruído ruido bruit rumore lärm lawaai шум | "
    "silencioso silenciosa barulhento ruidoso bruyant calme "
    "ruhig laut rustig шумно тихо",
    "cleanliness": "limpeza limpieza propreté pulizia sauberkeit netheid чистота | "
    "limpo sujo limpio limpia sucio sucia "
    "propre pulito sporco sauber schmutzig dreckig vies чисто грязно",
    "smell": "cheiro fragrância aroma olor odeur odore geruch geur запах |",
    "staff": "atendimento funcionários garçom servicio personal camarero camareros atención trato service personnel "
    "serveur serveuse accueil servizio personale mitarbeiter rezeption personeel обслуживание персонал официант "
    "официанты официантка сервис | freundlich unfreundlich",
    "location": "localização ubicación situación emplacement posizione lage ligging locatie расположение |",
    "rooms": "quarto quartos habitación habitaciones chambre chambres stanza zimmer kamer kamers номер номера |",
    "decor": "decoração decoración décor décoration arredamento einrichtung inrichting interieur интерьер |",
    "bathroom": "banheiro chuveiro baño ducha douche bagno doccia bad badezimmer dusche badkamer ванная душ |",
    "bed": "cama colchão camas colchón lit literie letto bett betten matratze bed bedden кровать |",
    "elevator": "elevador ascensor ascenseur ascensore aufzug fahrstuhl lift лифт |",
    "wifi": "wifi wi-fi wlan internet интернет |",
    "pool": "piscina piscine schwimmbad zwembad бассейн |",
    "parking": "estacionamento aparcamiento parking parcheggio parkplatz parkeren парковка |",
    "breakfast": "desayuno petit-déjeuner colazione frühstück ontbijt завтрак |",
    "food": "comida pratos platos plato cocina cuisine plats plat repas nourriture cibo piatti essen eten gerechten "
    "keuken еда кухня блюда |",
    "bar": "bebidas vinho vino vinos vin vins boissons getränke wein wijn wijnen напитки вино |",
    "view": "vistas vue aussicht ausblick uitzicht вид |",
    "atmosphere": "ambiente ambiance cadre atmosfera atmosphäre sfeer атмосфера обстановка |",
    "taste": "sabor goût sapore geschmack smaak вкус | saboroso délicieux lecker lekker вкусно",
    "battery": "bateria batería batterie batteria akku batterij аккумулятор батарея |",
    "display": "tela pantalla écran schermo bildschirm scherm экран |",
    "instruction": "manual instruções instrucciones notice istruzioni anleitung handleiding инструкция |",
    "setup": "instalação montagem instalación montaje installation montage aufbau установка |",
    "color": "cor cores couleur colore farbe kleur цвет |",
    "fabric": "tecido tejido tissu tessuto stoff ткань |",
    "picture": "imagem imagen immagine bild beeld изображение |",
    "speed": "desempenho velocidade rendimiento velocidad vitesse leistung snelheid скорость | trava travando lento",
    DELIVERY: "entrega prazo frete loja vendedor embalagem transportadora envío tienda livraison vendeur consegna "
    "spedizione lieferung versand levering bezorging доставка продавец | chegou entregue entregaram recebi llegó",
}
# Each word's aspect, and whether it names it.
FOREIGN_ASPECTS = {
    word: (key, not implies)
    for key, lists in _WORDS.items()
    for implies, words in enumerate(lists.split("|"))
    for word in words.split()
}
